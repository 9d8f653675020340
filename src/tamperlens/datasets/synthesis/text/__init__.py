"""Sheets of text, edited or not, to train the text detector."""
