//! Imports point one way: down the layers, and never in a circle between files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// A module may import those that come after it.
const LAYERS: [&str; 13] = [
    "cli",
    "sandbox",
    "app",
    "api",
    "jobs",
    "workflows",
    "models",
    "rules",
    "gateway",
    "http",
    "clock",
    "db",
    "metrics",
];

/// Such as `["api", "pay"]`.
type Module = Vec<String>;

fn read_sources(folder: &Path, module: &[String], into: &mut BTreeMap<Module, String>) {
    for file in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = file.file_stem().unwrap().to_str().unwrap().to_owned();
        let is_the_folders_own = ["mod", "lib"].contains(&name.as_str());
        let inner = [module, &[name]].concat();
        if file.is_dir() {
            read_sources(&file, &inner, into);
        } else if file.extension().unwrap() == "rs" && inner.last().unwrap() != "tests" {
            let text = std::fs::read_to_string(&file).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            let code: Vec<_> = code.filter(|line| !line.trim_start().starts_with("//")).collect();
            into.insert(if is_the_folders_own { module.to_vec() } else { inner }, code.join("\n"));
        }
    }
}

/// The paths that `text` starts with. `a::{b, c::d}` gives `a::b` and `a::c::d`.
fn paths(text: &str) -> Vec<Vec<&str>> {
    if let Some(group) = text.strip_prefix('{') {
        let (mut all, mut depth, mut start) = (Vec::new(), 0, 0);
        for (at, character) in group.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            if depth < 0 || (depth == 0 && character == ',') {
                all.extend(paths(group[start..at].trim_start()));
                start = at + 1;
            }
            if depth < 0 {
                break;
            }
        }
        return all;
    }
    let end = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
    match (&text[..end], text[end..].strip_prefix("::")) {
        ("", _) => Vec::new(),
        (name, None) => vec![vec![name]],
        (name, Some(rest)) => {
            paths(rest).into_iter().map(|rest| [vec![name], rest].concat()).collect()
        }
    }
}

/// Each file's module, with the modules that it imports.
fn imports(source_folder: &str) -> BTreeMap<Module, BTreeSet<Module>> {
    let mut sources = BTreeMap::new();
    read_sources(Path::new(source_folder), &[], &mut sources);
    let resolve = |from: &Module, path: Vec<&str>| {
        let mut module = from.clone();
        for name in path {
            match name {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                _ => module.push(name.into()),
            }
        }
        (0..=module.len()).rev().map(|n| module[..n].to_vec()).find(|it| sources.contains_key(it))
    };
    let of_file = |(module, code): (&Module, &String)| {
        let starts =
            ["crate::", "super::", "use "].iter().flat_map(|start| code.match_indices(start));
        // A macro's `$crate::` is a path for whoever uses the macro.
        let starts = starts.filter(|(at, _)| !code[..*at].ends_with([':', '$']));
        let named = starts.flat_map(|(at, _)| paths(code[at..].trim_start_matches("use ")));
        let imported = named.filter_map(|path| resolve(module, path)).filter(|it| it != module);
        (module.clone(), imported.collect())
    };
    sources.iter().map(of_file).collect()
}

#[test]
fn imports_point_down_the_layers() {
    let layer = |module: &Module| {
        let found = LAYERS.iter().position(|name| *name == module[0]);
        found.unwrap_or_else(|| panic!("{module:?} is in no layer"))
    };
    let imports = imports("src");
    assert!(
        imports[&vec!["api".to_owned(), "pay".into()]]
            .contains(&vec!["workflows".into(), "pay".into()])
    );
    for (from, imported) in imports.iter().filter(|(from, _)| !from.is_empty() && from[0] != "main")
    {
        for to in imported {
            assert!(!to.is_empty() && layer(from) <= layer(to), "{from:?} imports {to:?}");
        }
    }
}

#[test]
fn the_audit_imports_no_code_that_writes_the_books() {
    for (from, imported) in imports("src").iter().filter(|(from, _)| from.contains(&"audit".into()))
    {
        for to in imported.iter().map(|to| to.join("::")) {
            let is_a_rule = to.starts_with("workflows") || to.starts_with("rules");
            let is_only_a_type = ["workflows::error", "rules::status"].contains(&to.as_str());
            assert!(!is_a_rule || is_only_a_type, "{from:?} imports {to}");
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let crates =
        ["check", "fake-gateway", "idempotency"].map(|it| format!("crates/rentonce-{it}/src"));
    for folder in crates.iter().map(String::as_str).chain(["src"]) {
        // What imports nothing, or is imported by nothing, is in no circle.
        let mut left = imports(folder);
        loop {
            let before = left.clone();
            left.retain(|module, imported| {
                imported.iter().any(|it| before.contains_key(it))
                    && before.values().any(|others| others.contains(module))
            });
            if left.len() == before.len() {
                break;
            }
        }
        let within = |(from, imported): (&Module, &BTreeSet<Module>)| {
            let imported: Vec<_> = imported
                .iter()
                .filter(|it| left.contains_key(*it))
                .map(|it| it.join("::"))
                .collect();
            format!("{} imports {}\n", from.join("::"), imported.join(", "))
        };
        assert!(left.is_empty(), "in {folder}:\n{}", left.iter().map(within).collect::<String>());
    }
}
