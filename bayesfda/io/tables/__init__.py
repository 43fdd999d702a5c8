"""From a file as people save it to a wide DataFrame: bytes, cells, block, orientation, header, frame."""
