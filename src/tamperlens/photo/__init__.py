"""The only decoder: a file, bytes, a PIL image or an array in, a `Photo` out."""

from tamperlens.photo.file import PhotoFile, Source, Unreadable, load_photo
from tamperlens.photo.limits import MAX_PAGES, MAX_PIXELS
from tamperlens.photo.types import Jpeg, Photo, Place

__all__ = ["MAX_PAGES", "MAX_PIXELS", "Jpeg", "Photo", "PhotoFile", "Place", "Source", "Unreadable", "load_photo"]
