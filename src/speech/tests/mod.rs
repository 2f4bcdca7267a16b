//! Calls as text, and what is heard in them.
