//! The built-in store after a crash or a full disk, and its indexes.

use std::collections::BTreeSet;
use std::process::Command;

use phishweir::store::{self, Access, Entry, Id, List, Listing, Minute, Opened, Origin, Scope};
use phishweir::store::{Shelf, Store};
use rand::prelude::*;

use crate::support::daemon::Daemon;
use crate::support::memory::{blacklisted, kinds};
use crate::support::program::{Sandbox, run};
use crate::support::rig::in_own_network;

fn is_listed(sandbox: &Sandbox, link: &str) -> bool {
    kinds(&sandbox.run(&["url", "--json", link]).json_lines()[0]).contains(&"blacklisted_link")
}

fn open(sandbox: &Sandbox) -> std::sync::Arc<dyn Store> {
    match store::open(&sandbox.settings(), Access::Write).unwrap() {
        Opened::Store(store) => store,
        _ => panic!("the store is in use"),
    }
}

#[test]
fn judging_without_a_daemon_needs_nothing_of_sled_even_after_a_kill() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox);
    sandbox.run(&["blacklist", "add", "bad.example"]).success();
    drop(daemon);
    let mut url = sandbox.command(&["url", "--json", "https://bad.example/"]);
    // With no room for a copy, sled cannot be read.
    let judged = run(url.env("TMPDIR", "/proc/absent"), b"").json_lines();
    assert!(kinds(&judged[0]).contains(&"blacklisted_link"));
    let mut list = sandbox.command(&["blacklist", "list"]);
    let refusal = run(list.env("TMPDIR", "/proc/absent"), b"").failure();
    assert!(refusal.contains("temporary copy"), "{refusal}");
}

#[test]
fn a_damaged_index_is_made_anew_and_a_newer_one_is_refused() {
    let sandbox = Sandbox::new();
    let path = |ending| format!("state/store/index/blacklist.{ending}");
    type Damage = fn(&mut Vec<u8>);
    let damages: [(_, Damage); 4] = [
        ("index", |bytes| bytes.push(0)),
        ("index", Vec::clear),
        ("changes", |bytes| bytes.extend([0, 0, 0, 9, 1])),
        ("changes", |bytes| bytes.truncate(15)),
    ];
    sandbox.run(&["blacklist", "add", "bad.example"]).success();
    for (number, (ending, damage)) in damages.into_iter().enumerate() {
        let mut bytes = std::fs::read(sandbox.dir().join(path(ending))).unwrap();
        damage(&mut bytes);
        sandbox.write(&path(ending), bytes);
        assert!(is_listed(&sandbox, "https://bad.example/"));
        let link = format!("https://next.example/{number}");
        sandbox.run(&["blacklist", "add", &link]).success();
        assert!(is_listed(&sandbox, &link));
    }
    sandbox.write(&path("index"), "phishweir 2\n");
    let refusal = sandbox.run(&["blacklist", "list"]).failure();
    assert!(refusal.contains("from a newer phishweir"), "{refusal}");
}

#[test]
fn a_change_that_a_crash_kept_from_sled_is_made_at_the_next_start() {
    let sandbox = Sandbox::new();
    sandbox.run(&["blacklist", "add", "bad.example"]).success();
    let changes = "state/store/index/blacklist.changes";
    let earlier = Sandbox::new();
    earlier.copy_in(&sandbox.dir().join("state"));
    sandbox
        .run(&["blacklist", "add", "worse.example"])
        .success();
    earlier.write(changes, std::fs::read(sandbox.dir().join(changes)).unwrap());
    earlier
        .run(&["blacklist", "add", "worst.example"])
        .success();
    assert_eq!(blacklisted(&earlier).len(), 3);
}

#[tokio::test]
async fn an_index_agrees_with_its_store_through_any_changes_and_restarts() {
    let (sandbox, mut random) = (Sandbox::new(), StdRng::seed_from_u64(4));
    let entry = |n: u32| Entry::new(Scope::Host, format!("{n}.example"), Origin::Feed, "");
    let mut expected = BTreeSet::new();
    for _ in 0..8 {
        let listing = Listing::load(open(&sandbox), List::Black).await.unwrap();
        for _ in 0..4 {
            let some = Vec::from_iter((0..40).map(|_| random.random_range(0..200)));
            if random.random_bool(0.6) {
                listing
                    .add(some.iter().map(|&n| entry(n)).collect())
                    .await
                    .unwrap();
                expected.extend(some);
            } else {
                let ids = Vec::from_iter(some.iter().map(|&n| entry(n).id()));
                listing.remove(&ids).await.unwrap();
                expected.retain(|n| !some.contains(n));
            }
            listing.cache(random.random_bool(0.3)).await.unwrap();
            let found =
                (0..200).filter(|&n| listing.origin(entry(n).id(), Minute::now()).is_some());
            assert_eq!(BTreeSet::from_iter(found), expected);
            assert_eq!(
                listing.page(None).await.unwrap().entries.len(),
                expected.len()
            );
        }
    }
}

#[test]
fn writing_resumes_when_a_full_disk_has_room_again() {
    in_own_network(|| {
        let sandbox = Sandbox::new();
        let mut disk = Command::new("unshare");
        let mount =
            "mkdir state && mount -t tmpfs -o size=8m tmpfs state && touch mounted && exec cat";
        disk.args(["--mount", "sh", "-c", mount])
            .current_dir(sandbox.dir());
        let mut disk = disk.stdin(std::process::Stdio::piped()).spawn().unwrap();
        crate::support::wait_for("the disk", || sandbox.dir().join("mounted").metadata().ok());
        let mut settings = sandbox.settings();
        settings.state_dir =
            format!("/proc/{}/root{}", disk.id(), settings.state_dir.display()).into();
        let Ok(Opened::Store(store)) = store::open(&settings, Access::Write) else {
            panic!("the store is in use");
        };
        store.stamp(Shelf::Blacklist).unwrap();

        // Sled meets the full disk on a shelf with no index, and the list of changes on the other.
        for shelf in [Shelf::Mailboxes, Shelf::Blacklist] {
            let id = |n: u8| Id::of(&[&n.to_string()]);
            let write = |n: u8| store.commit(shelf, vec![(id(n), Some(vec![n; 50_000]))]);
            write(0).unwrap();
            let filler = settings.state_dir.join("filler");
            std::fs::write(&filler, vec![1; 8 << 20]).unwrap_err();
            assert!((1..4).all(|n| write(n).is_err()));
            assert!(store.health().fault.unwrap().contains("No space left"));

            std::fs::remove_file(filler).unwrap();
            write(4).unwrap();
            assert_eq!(store.health().fault, None);
            for n in [0, 4] {
                assert_eq!(store.read(shelf, id(n)).unwrap(), Some(vec![n; 50_000]));
            }
        }
        disk.wait().unwrap();
    });
}

#[test]
fn what_a_release_without_indexes_has_changed_counts() {
    let sandbox = Sandbox::new();
    sandbox.run(&["blacklist", "add", "bad.example"]).success();
    let other = Sandbox::new();
    other.run(&["blacklist", "add", "worse.example"]).success();
    let records = open(&other).read_page(Shelf::Blacklist, None).unwrap();
    {
        let config = sled::Config::new().path(sandbox.dir().join("state/store"));
        let db = config.flush_every_ms(None).open().unwrap();
        let list = db.open_tree("blacklist").unwrap();
        list.clear().unwrap();
        for (id, record) in records {
            list.insert(hex::decode(id.to_string()).unwrap(), record)
                .unwrap();
        }
        db.flush().unwrap();
    }
    // First as a reader sees it, and then after a writer has been there.
    for entries in [1, 2] {
        assert!(!is_listed(&sandbox, "https://bad.example/"));
        assert!(is_listed(&sandbox, "https://worse.example/"));
        assert_eq!(blacklisted(&sandbox).len(), entries);
        sandbox
            .run(&["blacklist", "add", "worst.example"])
            .success();
    }
}
