"""`cytoprop review`: a page on which gates are drawn, corrected and signed off, and the workspace that records it."""
