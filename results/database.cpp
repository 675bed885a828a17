#include "results/database.h"

#include <sqlite3.h>

#include <stdexcept>

namespace shohin::results {
namespace {

// Jobs that share a database wait this long for each other.
constexpr int kBusyMilliseconds = 30000;

struct Binder {
  sqlite3_stmt* statement;
  int index;

  int operator()(std::nullptr_t) const { return sqlite3_bind_null(statement, index); }
  int operator()(int64_t value) const { return sqlite3_bind_int64(statement, index, value); }
  int operator()(double value) const { return sqlite3_bind_double(statement, index, value); }
  int operator()(std::string_view text) const {
    return sqlite3_bind_text64(statement, index, text.empty() ? "" : text.data(), text.size(), nullptr, SQLITE_UTF8);
  }
};

}  // namespace

int64_t Database::Row::integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::optional<double> Database::Row::real(int column) const {
  if (sqlite3_column_type(statement_, column) == SQLITE_NULL) return std::nullopt;
  return sqlite3_column_double(statement_, column);
}

std::string Database::Row::text(int column) const {
  const auto* characters = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  if (characters == nullptr) return {};
  return {characters, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

// An absolute path keeps names such as ":memory:" and "file:x" from meaning anything but a file.
Database::Database(const std::filesystem::path& path)
    : Database(path.string(), std::filesystem::absolute(path), SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE) {}

Database Database::copy_of(const std::filesystem::path& path) {
  // Writable, so that SQLite can roll back what a killed job left half done.
  const Database source(path.string(), std::filesystem::absolute(path), SQLITE_OPEN_READWRITE);
  Database copy(path.string(), "", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
  sqlite3_backup* backup = sqlite3_backup_init(copy.connection_.get(), "main", source.connection_.get(), "main");
  const int status = backup != nullptr ? sqlite3_backup_step(backup, -1) : SQLITE_ERROR;
  sqlite3_backup_finish(backup);
  if (status != SQLITE_DONE) copy.fail(sqlite3_errstr(status));
  return copy;
}

Database::Database(std::string name, const std::string& file, int flags)
    : path_(std::move(name)), connection_(nullptr, sqlite3_close) {
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(file.c_str(), &opened, flags, nullptr);
  connection_.reset(opened);
  check(status);
  sqlite3_busy_timeout(opened, kBusyMilliseconds);
}

void Database::fail(const std::string& cause) const {
  throw std::runtime_error("results database " + path_ + ": " + cause);
}

void Database::check(int status) const {
  if (status != SQLITE_OK && status != SQLITE_DONE) fail(sqlite3_errmsg(connection_.get()));
}

void Database::script(const std::string& sql) {
  check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::execute(const char* sql, std::initializer_list<Parameter> parameters,
                       const std::function<void(const Row&)>& each_row) {
  sqlite3_stmt* prepared = nullptr;
  check(sqlite3_prepare_v2(connection_.get(), sql, -1, &prepared, nullptr));
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(prepared, sqlite3_finalize);
  int index = 0;
  for (const Parameter& parameter : parameters) check(std::visit(Binder{prepared, ++index}, parameter));
  int status = SQLITE_ROW;
  while ((status = sqlite3_step(prepared)) == SQLITE_ROW) {
    if (each_row) each_row(Row(prepared));
  }
  check(status);
}

int64_t Database::integer(const char* sql, std::initializer_list<Parameter> parameters) {
  int64_t value = 0;
  execute(sql, parameters, [&value](const Row& row) { value = row.integer(0); });
  return value;
}

void Database::transaction(const std::function<void()>& work) {
  script("BEGIN IMMEDIATE");
  try {
    work();
    script("COMMIT");
  } catch (...) {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

}  // namespace shohin::results
