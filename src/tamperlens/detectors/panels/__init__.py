"""Pictures inside pictures: each is judged by itself, and compared with the others."""
