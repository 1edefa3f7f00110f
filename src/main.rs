fn main() -> std::process::ExitCode {
    mcp_triage::cli::run()
}
