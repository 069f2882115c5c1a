fn main() -> std::process::ExitCode {
    evalbox::main()
}
