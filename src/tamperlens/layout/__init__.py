"""What lies where inside an image: the photos in a screenshot, the panels of a figure, and the labels on them."""
