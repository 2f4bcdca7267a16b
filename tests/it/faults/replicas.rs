//! Replicas as processes, and the load balancer before them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use callmem::store::Location;
use tempfile::NamedTempFile;

use super::eventually;
use super::postgres::signal;
use crate::support::server::{Client, ServerProcess};

/// The agent `narrow` compacts within a few turns. The deadline is one that a debug build on a busy machine can meet.
const CONFIG: &str = "
[agents.narrow]
window_tokens = 600
[limits]
write_deadline_ms = 150
drain_delay_ms = 2000
";

#[derive(Clone, Copy)]
pub enum Routing {
    ByCall,
    RoundRobin,
}

pub struct Replicas {
    pub location: Location,
    config: NamedTempFile,
    routing: Routing,
    processes: Mutex<Vec<Option<ServerProcess>>>,
    /// Where the balancer sends requests, and how many processes had been started before that one.
    routes: Mutex<Vec<Option<(Client, usize)>>>,
    started: AtomicUsize,
}

impl Replicas {
    pub fn start(location: &Location, count: usize, routing: Routing) -> Arc<Self> {
        let config = NamedTempFile::new().unwrap();
        std::fs::write(&config, CONFIG).unwrap();
        let replicas = Self {
            location: location.clone(),
            config,
            routing,
            processes: Mutex::new((0..count).map(|_| None).collect()),
            routes: Mutex::new(vec![None; count]),
            started: AtomicUsize::new(0),
        };
        // They start together, as on a first deployment, and so race to migrate.
        std::thread::scope(|scope| {
            let replicas = &replicas;
            (0..count).for_each(|place| drop(scope.spawn(move || replicas.launch(place))));
        });
        Arc::new(replicas)
    }

    /// The process for a request of a call that has had so many requests, and so many failures.
    pub fn route(&self, call: usize, requests: usize, failures: usize) -> (Client, usize) {
        let routes: Vec<_> = self.routes.lock().unwrap().iter().flatten().cloned().collect();
        let step = match self.routing {
            Routing::ByCall => failures,
            Routing::RoundRobin => requests,
        };
        routes[(call + step) % routes.len()].clone()
    }

    /// The balancer is not told, so requests fail until the new process is there.
    pub fn kill_and_restart(&self, place: usize) {
        drop(self.processes.lock().unwrap()[place].take());
        self.launch(place);
    }

    pub async fn drain_and_restart(&self, place: usize) {
        let mut process = self.processes.lock().unwrap()[place].take().unwrap();
        signal("TERM", &process.child.id().to_string());
        eventually("a failing readiness probe", async || self.readiness(place).await.0 == 503).await;
        self.routes.lock().unwrap()[place] = None;
        assert!(process.child.wait().unwrap().success());
        self.launch(place);
    }

    pub async fn readiness(&self, place: usize) -> (u16, String) {
        let (client, _) = self.routes.lock().unwrap()[place].clone().unwrap();
        let response = client.http.get(client.url("/readyz")).send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    }

    fn launch(&self, place: usize) {
        let process = ServerProcess::start(&self.location, &["--config", self.config.path().to_str().unwrap()]);
        let number = self.started.fetch_add(1, Ordering::Relaxed);
        self.routes.lock().unwrap()[place] = Some((process.client.clone(), number));
        self.processes.lock().unwrap()[place] = Some(process);
    }
}
