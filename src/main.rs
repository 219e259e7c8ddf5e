//! The `rentonce` command.

fn main() -> std::process::ExitCode {
    rentonce::run()
}
