//! The `rentonce-check` command.

fn main() -> std::process::ExitCode {
    rentonce_check::cli::main()
}
