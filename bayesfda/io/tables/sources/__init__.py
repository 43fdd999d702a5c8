"""Where tables come from: folders, globs and archives, and each format of file."""
