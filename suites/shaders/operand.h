#pragma once

#include "suites/shaders/expected.h"
#include "suites/shaders/rig.h"
#include "vulkan/arguments.h"

// A matmul's operand in the forms of shaders/operand.glsl, written and read independently of the shaders.
namespace shohin::shader_test {

// Uploads `values`, [rows][width], in one form, and rounds them to what that form holds. The sums of squares are those
// of the values as given.
vulkan::OperandBuffers input_operand(Rig& rig, std::vector<float>& values, size_t width, size_t form);
vulkan::OperandBuffers output_operand(Rig& rig, size_t rows, size_t width);

// Checks each of `forms` under a bound widened by its own rounding, and that the other forms were left alone.
void expect_operand(const Rig& rig, std::string_view shader, const vulkan::OperandBuffers& buffers, size_t forms,
                    const std::vector<Expected>& expected, size_t width);
// Checks the sum of the squares of each 32 values.
void expect_squares(const Rig& rig, std::string_view shader, const vulkan::OperandBuffers& buffers,
                    const std::vector<Expected>& values, size_t width);

}  // namespace shohin::shader_test
