"""Tables of nuclei and of results, as text or workbooks."""
