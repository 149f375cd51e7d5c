"""Plotly figures from the answers of services. Nothing here calls Streamlit."""
