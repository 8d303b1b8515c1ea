//! A store that stops answering at any call of a run whose operator wants to leave.

use std::sync::atomic::{AtomicIsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::time::{Instant, timeout};

use super::*;
use crate::retry::{Deadline, GRACE};
use crate::store::blob::{Blob, BlobInfo, Expect, Version};
use crate::store::self_managed::{Options, SelfManagedBackend};

struct Silent {
    store: Memory,
    answers_left: AtomicIsize,
}

impl Silent {
    /// The first call that gets no answer is carried out all the same.
    async fn call<T>(&self, call: impl Future<Output = T>) -> T {
        match self.answers_left.fetch_sub(1, Ordering::Relaxed) {
            1.. => return call.await,
            0 => drop(call.await),
            _ => {}
        }
        std::future::pending().await
    }
}

#[async_trait]
impl Blobs for Silent {
    fn locate(&self, key: &str) -> String {
        self.store.locate(key)
    }

    async fn get(&self, key: &str) -> Result<Option<Blob>> {
        self.call(self.store.get(key)).await
    }

    async fn head(&self, key: &str) -> Result<Option<BlobInfo>> {
        self.call(self.store.head(key)).await
    }

    async fn put_if(&self, key: &str, bytes: Bytes, expect: Expect) -> Result<Option<Version>> {
        self.call(self.store.put_if(key, bytes, expect)).await
    }

    async fn copy(&self, from: &str, to: &str) -> Result<()> {
        self.call(self.store.copy(from, to)).await
    }

    async fn delete(&self, keys: &[String]) -> Result<()> {
        self.call(self.store.delete(keys)).await
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>> {
        self.call(self.store.list(folder)).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_gives_up_on_a_silent_store_within_the_grace_and_loses_no_outcome() {
    for answers in 0.. {
        let world = World::new(Memory::default()).await;
        let silent = Arc::new(Silent { store: world.store.clone(), answers_left: 1000.into() });
        let local = Arc::new(world.machine.clone());
        let opening =
            SelfManagedBackend::open(String::new(), silent.clone(), local, Options::default());
        let (backend, deadline) = (opening.await.unwrap(), Deadline::default());
        let request = LeaseRequest { deadline: deadline.clone(), ..LeaseRequest::default() };
        let (lease, stored) = backend.lease(&dev(), request).await.unwrap();
        silent.answers_left.store(answers, Ordering::Relaxed);
        deadline.start();

        let (began, mut cloud) = (Instant::now(), Vec::new());
        let mut run = Run { lease, state: Instances::from_snapshot(stored.snapshot), next: 0 };
        let deploy = async {
            for name in ["a", "b"] {
                if run.intend(name).await.is_err() {
                    break;
                }
                cloud.push(name);
                run.complete(name).await.ok();
            }
            run.finish().await
        };
        let ended = timeout(Duration::from_secs(3600), deploy).await.unwrap();
        assert!(began.elapsed() < 2 * GRACE, "after {answers} answers: {:?}", began.elapsed());

        assert_eq!(world.backend.recover(&dev()).await.unwrap().warnings, [""; 0], "{answers}");
        assert_eq!(names(&world.state().await.resources), cloud, "after {answers} answers");
        if ended.is_ok() {
            assert!(answers > 15, "{answers}");
            break;
        }
    }
}
