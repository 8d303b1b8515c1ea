//! Every command that plumb advises is run, and does what the advice promised.
