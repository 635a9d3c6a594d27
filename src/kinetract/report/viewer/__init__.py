"""The interactive viewer: its data model, its builders for each kind of data, and its page."""
