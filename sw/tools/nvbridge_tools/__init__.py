"""The daemon and its command line: thin layers over nvbridge."""
