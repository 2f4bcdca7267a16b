//! What the hosted platforms need of the service. Their wire formats are tested in Python, against their SDKs.

mod outcomes;
mod reports;
