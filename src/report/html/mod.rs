//! One self-contained page: no scripts, no network, and every name from the log escaped.

mod agents;
mod audit;
mod charts;
mod curves;
mod page;
mod sets;
mod single;
