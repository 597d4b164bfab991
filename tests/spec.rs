//! Runs the specification's scripts, from the folder named by `SKERRY_SPEC_DIR`, through `skerry wast` in every mode.

#[path = "cli/command.rs"]
mod command;

use std::path::{Path, PathBuf};

use command::{MODES, skerry};

fn scripts_under(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap_or_else(|error| panic!("cannot list {}: {error}", folder.display()));
    let mut scripts = Vec::new();
    for path in entries.map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            scripts.extend(scripts_under(&path));
        } else if path.extension().is_some_and(|extension| extension == "wast") {
            scripts.push(path);
        }
    }
    scripts.sort();
    scripts
}

#[test]
#[cfg_attr(not(spec_dir), ignore = "set SKERRY_SPEC_DIR to the scripts of https://github.com/WebAssembly/testsuite")]
fn every_directive_passes_in_every_mode() {
    let folder = PathBuf::from(std::env::var_os("SKERRY_SPEC_DIR").expect("SKERRY_SPEC_DIR is not set"));
    let scripts = scripts_under(&folder);
    assert!(!scripts.is_empty(), "there are no .wast files under {}", folder.display());

    let totals = MODES.map(|mode| {
        let output = skerry(mode).arg("wast").args(&scripts).output().unwrap();
        let totals = String::from_utf8(output.stdout).unwrap();
        let failures = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "with {mode:?}, {}:\n{failures}{totals}", output.status);
        assert!(totals.contains(" passed, 0 failed") && !totals.starts_with("0 "), "with {mode:?}: {totals}");
        totals
    });
    assert!(totals.iter().all(|total| *total == totals[0]), "the modes skip different directives: {totals:?}");
    print!("{}", totals[0]);
}
