//! Sets `cfg(spec_dir)` when `SKERRY_SPEC_DIR` is set, so that tests/spec.rs can be reported as ignored without it.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(spec_dir)");
    println!("cargo::rerun-if-env-changed=SKERRY_SPEC_DIR");
    if std::env::var_os("SKERRY_SPEC_DIR").is_some() {
        println!("cargo::rustc-cfg=spec_dir");
    }
}
