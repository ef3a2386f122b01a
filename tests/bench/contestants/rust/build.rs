//! Links the C harness, which `HARNESS_DIR` holds.

fn main() {
    let folder = std::env::var("HARNESS_DIR").expect("HARNESS_DIR must be set");

    println!("cargo:rustc-link-search=native={folder}");
    println!("cargo:rustc-link-lib=static=harness");
    println!("cargo:rerun-if-changed={folder}/libharness.a");
    println!("cargo:rerun-if-env-changed=HARNESS_DIR");
}
