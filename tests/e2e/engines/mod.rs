//! The adapters, in the real workflow engines.

mod airflow;
mod memo;
mod nextflow;
