//! The adapter for a plain command, which reads `request.json` and writes its own reply.

use super::adapter::{Adapter, Program, Run};
use crate::isolate::config::executor::AdapterName;

pub const ADAPTER: Adapter = Adapter {
    name: AdapterName::DEFAULT,
    api: None,
    does_tasks: true,
    answers_questions: true,
    is_control: false,
    needs_model: false,
    program: Program::Required,
    version_flag: None,
    run: Run::Directly,
};
