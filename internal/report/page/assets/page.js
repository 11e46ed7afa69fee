// Names the square of a heat map that is under the pointer. The page is complete without this.
const tip = document.getElementById("tip");
for (const matrix of document.querySelectorAll(".matrix")) {
  const data = JSON.parse(matrix.querySelector("script").textContent);
  const values = data.values.split(","), gains = data.gains.split(",");
  const slot = (names, offset, length) => Math.max(0, Math.min(names.length - 1, Math.floor(offset * names.length / length)));
  for (const image of matrix.querySelectorAll("image")) {
    image.addEventListener("pointermove", event => {
      const box = image.getBoundingClientRect();
      const row = slot(data.rows, event.clientY - box.top, box.height);
      const column = slot(data.columns, event.clientX - box.left, box.width);
      const square = row * data.columns.length + column;
      const figure = values[square] ? values[square] + " " + data.unit : "not measured";
      tip.textContent = data.rows[row] + " → " + data.columns[column] + "\n" + figure + (gains[square] ? " (" + gains[square] + "%)" : "");
      tip.hidden = false;
      tip.style.left = Math.min(event.clientX + 14, document.documentElement.clientWidth - tip.offsetWidth) + "px";
      tip.style.top = event.clientY + 14 + "px";
    });
    image.addEventListener("pointerleave", () => { tip.hidden = true; });
  }
}
