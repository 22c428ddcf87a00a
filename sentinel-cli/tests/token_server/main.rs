//! `sentinel token-server`, nodes, ZooKeeper and Redis as separate processes. The ignored tests are
//! run by `scripts/real-servers cluster`, which gives them a network of their own.

mod apollo;
mod command;
mod election;
mod load;
mod processes;
mod redis;
