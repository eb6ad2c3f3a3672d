"""Whether a body is accepted or refused, and how far its confidences are believed."""
