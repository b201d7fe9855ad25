kernel void mandelbrot(global int* counts, int width, int height, int limit) {
  int column = get_global_id(0);
  int row = get_global_id(1);
  if (column >= width || row >= height) return;
  float cx = -2.0F + 3.0F * column / width;
  float cy = -1.5F + 3.0F * row / height;
  float x = 0;
  float y = 0;
  int count = 0;
  while (count < limit && x * x + y * y <= 4) {
    float next = x * x - y * y + cx;
    y = 2 * x * y + cy;
    x = next;
    ++count;
  }
  counts[row * width + column] = count;
}
