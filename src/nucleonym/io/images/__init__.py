"""3D images: a module for each format, and one reader for all."""
