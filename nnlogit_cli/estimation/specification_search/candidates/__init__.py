"""The terms that the search may try, and a quick screening of them."""
