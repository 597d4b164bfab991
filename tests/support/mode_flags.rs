//! The environment flags of the five modes in which every behaviour is tested. Each also has `SKERRY_VERIFY=1`.

pub const MODES: [&[(&str, &str)]; 5] = [
    &[],
    &[("SKERRY_TIER", "interp")],
    &[("SKERRY_TIER", "jit")],
    &[("SKERRY_THRESHOLD", "2"), ("SKERRY_COMPILE_THREADS", "0")],
    &[
        ("SKERRY_THRESHOLD", "2"),
        ("SKERRY_COMPILE_THREADS", "0"),
        ("SKERRY_CPU", "avx2"),
        ("SKERRY_DISABLE", "guard-pages"),
    ],
];
