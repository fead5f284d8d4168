//! Which crate may depend on which.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn functions() -> Vec<String> {
    let folders = std::fs::read_dir(root().join("functions")).unwrap();
    let mut names: Vec<_> = folders.map(|folder| folder.unwrap().file_name().display().to_string()).collect();
    names.sort();
    names
}

/// Each package's own dependencies, from the lock file.
fn direct() -> BTreeMap<&'static str, Vec<&'static str>> {
    let mut direct: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for entry in include_str!("../../Cargo.lock").split("[[package]]").skip(1) {
        let quoted =
            |line: &'static str| line.split(['"', ' ']).find(|word| !matches!(*word, "" | "name" | "=")).unwrap();
        let name = quoted(entry.lines().find(|line| line.starts_with("name = ")).unwrap());
        direct.entry(name).or_default().extend(entry.lines().filter(|line| line.starts_with(" \"")).map(quoted));
    }
    direct
}

fn closure(package: &str) -> BTreeSet<String> {
    let direct = direct();
    let (mut found, mut next) = (BTreeSet::new(), direct[package].clone());
    while let Some(name) = next.pop() {
        if found.insert(name.to_owned()) {
            next.extend(&direct[name]);
        }
    }
    found
}

/// The library `compute` has the plain name.
fn linked_by(function: &str) -> BTreeSet<String> {
    closure(&format!("waybill-{function}{}", if function == "compute" { "-function" } else { "" }))
}

fn own(package: &str) -> Vec<String> {
    closure(&format!("waybill-{package}"))
        .iter()
        .filter_map(|name| name.strip_prefix("waybill-"))
        .map(str::to_owned)
        .collect()
}

#[test]
fn arrows_point_toward_the_core() {
    for (package, allowed) in [
        ("conversation", &[][..]),
        ("settings", &[]),
        ("toolset", &[]),
        ("agui", &["conversation"]),
        ("store", &["conversation"]),
        ("http", &[]),
        ("model", &["conversation", "http", "settings"]),
        ("mcp", &["conversation", "http", "settings", "store"]),
        ("api", &["agui", "conversation", "http", "settings", "store"]),
        ("engines", &["conversation"]),
        ("compute", &["conversation", "settings", "store"]),
        ("calls", &["compute", "conversation", "http", "mcp", "settings", "store"]),
        ("agent", &["agui", "calls", "compute", "conversation", "http", "mcp", "model", "settings", "store"]),
    ] {
        assert_eq!(own(package), allowed, "{package}");
    }
}

#[test]
fn the_core_links_only_libraries_that_do_no_io() {
    // uuid asks the system for random bytes, and for nothing else.
    const PURE: &str = "base64 bytestring csv hex indexmap itoa memchr regex rust-stemmers serde serde_json \
        pulldown-cmark serde_path_to_error sha2 thiserror unicode-normalization uuid waybill-conversation";
    for package in ["waybill-conversation", "waybill-agui"] {
        for name in &direct()[package] {
            assert!(PURE.split_whitespace().any(|pure| pure == *name), "{package} links {name}");
        }
    }
}

#[test]
fn the_core_uses_no_file_socket_process_or_clock() {
    let mut folders = vec![root().join("shared/conversation/src"), root().join("shared/agui/src")];
    while let Some(path) = folders.pop() {
        if path.is_dir() {
            folders.extend(std::fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let source = std::fs::read_to_string(&path).unwrap();
        for used in source.split("std::").skip(1) {
            let module = used.split(|c: char| !c.is_ascii_lowercase()).next().unwrap();
            let is_pure = "array borrow cmp collections fmt hash iter mem ops ptr slice str sync"
                .split(' ')
                .any(|pure| pure == module);
            assert!(is_pure, "{} uses std::{module}", path.display());
        }
    }
}

#[test]
fn only_the_functions_that_need_one_link_a_model_an_engine_or_an_mcp_client() {
    let linking = |client: &str| -> Vec<_> {
        let links = |function: &String| linked_by(function).contains(client);
        functions().into_iter().filter(links).collect()
    };
    assert_eq!(linking("waybill-model"), ["post-run", "resume-run"]);
    assert_eq!(linking("waybill-engines"), ["compute"]);
    assert_eq!(
        linking("waybill-mcp"),
        [
            "delete-connection",
            "delete-me",
            "get-connections",
            "get-view",
            "post-authorize",
            "post-callback",
            "post-prompt",
            "post-run",
            "post-view-call",
            "resume-run"
        ]
    );
}

#[test]
fn no_function_links_the_embedded_stores() {
    for function in functions() {
        assert!(!linked_by(&function).contains("waybill-stores"), "{function}");
    }
}
