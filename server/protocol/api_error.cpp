#include "server/protocol/api_error.h"

#include "conversation/input_processor.h"
#include "scheduler/engine_loop.h"

namespace shohin::server {

ApiError ApiError::from(const std::exception_ptr& failure, int usual_status) {
  try {
    std::rethrow_exception(failure);
  } catch (const ApiError& error) {
    return error;
  } catch (const PromptTooLong& error) {
    ApiError overflow(400, error.what(), "context_length_exceeded", "messages");
    overflow.prompt_and_context_ = {error.prompt_tokens, error.context};
    return overflow;
  } catch (const QueueFull& error) {
    return {429, error.what(), "rate_limit_exceeded"};
  } catch (const EngineLoopStopped& error) {
    return {503, error.what(), "shutting_down"};
  } catch (const DeviceLost& error) {
    return {503, error.what(), "device_lost"};
  } catch (const FileChanged& error) {
    return {503, error.what(), "model_changed"};
  } catch (const NonFiniteLogits& error) {
    return {500, error.what(), kNonFiniteCode};
  } catch (const NoTokenLeft& error) {
    return {400, error.what()};
  } catch (const Error& error) {
    return {usual_status, error.what()};
  } catch (const std::exception& error) {
    return {500, error.what()};
  }
}

Json ApiError::body() const {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  const char* type = status_ >= 500 ? "server_error" : status_ == 429 ? "rate_limit_error" : "invalid_request_error";
  Json error = {{"message", what()}, {"type", type}, {"param", or_null(param_)}, {"code", or_null(code_)}};
  if (prompt_and_context_) {
    error.update({{"n_prompt_tokens", prompt_and_context_->first}, {"n_ctx", prompt_and_context_->second}});
  }
  return {{"error", std::move(error)}};
}

}  // namespace shohin::server
