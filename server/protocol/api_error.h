#pragma once

#include "shohin/error.h"
#include "text/json.h"

namespace shohin::server {

// An error in the form that OpenAI's clients expect.
class ApiError : public Error {
 public:
  ApiError(int status, const std::string& message, std::string code = "", std::string param = "")
      : Error(message), status_(status), code_(std::move(code)), param_(std::move(param)) {}

  // Maps an exception to an HTTP status. A plain Error gets `usual_status`, which should be 400 while a request is
  // being parsed and 500 afterwards.
  static ApiError from(const std::exception_ptr& failure, int usual_status);

  int status() const { return status_; }
  const std::string& code() const { return code_; }
  Json body() const;

 private:
  int status_;
  std::string code_;
  std::string param_;
  std::optional<std::pair<size_t, size_t>> prompt_and_context_;
};

constexpr const char* kNonFiniteCode = "non_finite_logits";

}  // namespace shohin::server
