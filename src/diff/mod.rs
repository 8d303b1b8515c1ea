//! One diff tree from two values.
