//! Finds, downloads, starts and stops child processes.
