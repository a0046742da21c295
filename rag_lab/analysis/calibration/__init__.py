"""A judge against labels: agreement, and corrected means."""
