"""The one page that shows what a batch found, and how it went."""
