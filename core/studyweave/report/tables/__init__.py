"""The report's tables. Each is a view of a result table, and names the file that has it whole."""
