"""Text, pictures, reports and exports made from plain tables, and progress bars."""
