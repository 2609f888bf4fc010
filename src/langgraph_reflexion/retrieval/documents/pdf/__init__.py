"""PDF. PDFium gives the words and where they stand, and liteparse the tables and forms of the pages that have any."""
