"""Physical clues, computed without learning, as maps with one value per 8×8 cell of the stored pixels."""
