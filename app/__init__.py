"""The Streamlit shell and what the pages share."""
