"""The records that commands return, and the parts of them that several commands build."""
