//! The programs in `bytecode-samples/` print the right thing and tier up. The expected output comes from elsewhere:
//! a second implementation here, or a known value.

use std::iter::successors;
use std::path::Path;

use skerry::{Caller, Linker, Module, Result, Store};

use crate::support::guest::{Guest, Step};
use crate::support::mode::{Mode, compiles, in_every_mode};

/// Just enough of WASI's `fd_write` to collect what a sample prints.
fn fd_write(mut caller: Caller<'_, Vec<u8>>, descriptor: u32, buffer: u32, count: u32, _written: u32) -> Result<u32> {
    assert_eq!((descriptor, count), (1, 1));
    let memory = caller.get_export("memory").unwrap().into_memory().unwrap();
    let (bytes, output) = memory.data_and_store_mut(&mut caller)?;
    let word = |address: u32| u32::from_le_bytes(*bytes[address as usize..].first_chunk().unwrap()) as usize;
    output.extend(&bytes[word(buffer)..][..word(buffer + 4)]);
    Ok(0)
}

fn check_sample(file: &str, expected_output: &str, export_steps: &[Step]) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("bytecode-samples").join(file);
    let runs = in_every_mode(|engine| {
        let module = Module::from_file(engine, &path).unwrap();
        let (mut linker, mut store) = (Linker::new(engine), Store::new(engine, Vec::new()));
        linker.func_wrap("wasi_snapshot_preview1", "fd_write", fd_write).unwrap();
        let instance = linker.instantiate(&mut store, &module).unwrap();
        let mut guest = Guest::of(store, instance);
        guest.follow(&steps! { _start() => []; });
        assert_eq!(String::from_utf8_lossy(guest.store.data()), expected_output);
        let stats = module.tier_stats();
        guest.follow(export_steps);
        stats
    });
    for (mode, stats) in runs {
        assert_eq!((compiles(&stats) > 0, stats.failed), (mode != Mode::Interp, 0), "in {mode:?} mode: {stats:?}");
    }
}

#[test]
fn mandelbrot() {
    let shade = |c_re: f64, c_im: f64| {
        let orbit = successors(Some((c_re, c_im)), |(re, im)| Some((re * re - im * im + c_re, 2.0 * re * im + c_im)));
        let steps = orbit.take(512).take_while(|(re, im)| re * re + im * im <= 4.0).count();
        b" .:-=+*#%@"[steps.max(1).ilog2() as usize] as char
    };
    let row = |y: i32| (-64..16).map(move |x| shade(f64::from(x) / 32.0, f64::from(y) / 16.0)).chain(['\n']);
    let picture: String = (-18..=18).flat_map(row).collect();
    check_sample("mandelbrot.wat", &picture, &steps! { escape_time(1.0, 0.0, 50) => [2]; });
}

#[test]
fn sieve() {
    check_sample("sieve.wat", "348513 primes are below 5000000\n", &steps! { count_primes(1000) => [168]; });
}

#[test]
fn queens() {
    // The lexicographically first solution.
    let columns = [0, 2, 4, 1, 3, 9, 13, 16, 19, 12, 18, 21, 17, 7, 20, 11, 8, 5, 15, 6, 10, 14];
    let row =
        |queen| (0..22).map(|column| if column == queen { "Q" } else { "." }).collect::<Vec<_>>().join(" ") + "\n";
    check_sample("queens.wat", &columns.map(row).concat(), &steps! { solve(3) => [0]; solve(8) => [1]; });
}

#[test]
fn stack_machine() {
    let collatz = |&n: &u64| Some(if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
    let total: usize = (1..=5000).map(|start| successors(Some(start), collatz).take_while(|&n| n != 1).count()).sum();
    check_sample("stack-machine.wat", &format!("{total}\n"), &steps! { run(3) => [1 + 7]; });
}

#[test]
fn phi_split() {
    // The text has 11 tokens in its 64 bytes, once its comment is left out.
    check_sample("phi-split.wat", "1100000\n", &steps! { scan(9) => [2]; bump(0) => [0]; bump(40) => [1]; });
}

#[test]
fn diamond() {
    let (mut seed, mut echo, mut last, mut total, mut peak) = (1u32, 0.0f32, 0i32, 0, 0.0f32);
    for _ in 0..2_000_000 {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let [_, _, low, high] = seed.to_le_bytes();
        let level = 2.0 * f32::from(if high % 2 == 1 { low } else { high } as i8) - echo;
        let sample = i32::from(level as i8);
        total += (sample - last).abs().min(120) + if (sample < 0) == (last < 0) { 0 } else { 5 };
        (echo, last, peak) = (level / 4.0, sample, peak.max(level.abs()));
    }
    check_sample("diamond.wat", &format!("{}\n", total + peak as i32), &steps! { distance(3, 10, 5) => [5]; });
}

#[test]
fn dead_loops() {
    check_sample("dead-loops.wat", &format!("{}\n", 1000 * 1001 * 2001 / 6), &steps! { square(12) => [144]; });
}

#[test]
fn pi() {
    let lines: String =
        places_of_pi(2000).as_bytes().chunks(100).map(|line| format!("{}\n", line.escape_ascii())).collect();
    check_sample("pi.wasm", &format!("3.\n{lines}"), &steps! { digit(5) => [9]; });
}

/// By another series than the sample's: pi = 2 + 1/3 (2 + 2/5 (2 + 3/7 (2 + ...))), from the inside out.
fn places_of_pi(places: usize) -> String {
    const BASE: u64 = 10_000_000_000;
    // The whole part, ten places in each later limb, and one spare.
    let mut limbs = vec![0; places / 10 + 2];
    for k in (1..4 * places as u64).rev() {
        let mut remainder = 0;
        for limb in &mut limbs {
            let dividend = remainder * BASE + *limb * k;
            (*limb, remainder) = (dividend / (2 * k + 1), dividend % (2 * k + 1));
        }
        limbs[0] += 2;
    }
    for index in (1..limbs.len()).rev() {
        limbs[index - 1] += limbs[index] / BASE;
        limbs[index] %= BASE;
    }
    limbs[1..=places / 10].iter().map(|limb| format!("{limb:010}")).collect()
}
