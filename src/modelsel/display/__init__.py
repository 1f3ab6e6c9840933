"""Text and HTML made from plain tables, and progress bars."""
