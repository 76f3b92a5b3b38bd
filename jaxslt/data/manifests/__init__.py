"""Turns a file that lists clips into rows: tables, subtitles, ELAN files and pickles."""
