"""What a choice experiment reports: part-worths, importance, items, and each respondent."""
