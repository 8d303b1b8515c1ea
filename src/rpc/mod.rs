//! Generated gRPC code, and conversion to and from the model.
