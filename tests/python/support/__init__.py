"""What the tests share: a real server, and a stand-in for the hosted model."""
