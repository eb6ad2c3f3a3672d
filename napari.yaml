name: nucleonym
display_name: nucleonym
