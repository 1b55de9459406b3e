// An order form in MUI, with a select, a checkbox and a dialog.
import * as mui from "@mui/material";
import { useState } from "react";
import { createRoot } from "react-dom/client";

function Order() {
  const [name, setName] = useState("");
  const [size, setSize] = useState("Small");
  const [isGift, setIsGift] = useState(false);
  const [stage, setStage] = useState("editing");
  return (
    <mui.Stack spacing={2} sx={{ width: 400, margin: 4 }}>
      <mui.TextField label="Name" value={name} onChange={(event) => setName(event.target.value)} />
      <mui.TextField select label="Size" value={size} onChange={(e) => setSize(e.target.value)}>
        {["Small", "Medium", "Large"].map((one) => (
          <mui.MenuItem key={one} value={one}>{one}</mui.MenuItem>
        ))}
      </mui.TextField>
      <mui.FormControlLabel
        label="Gift"
        control={<mui.Checkbox checked={isGift} onChange={() => setIsGift(!isGift)} />}
      />
      <mui.Button onClick={() => setStage("asking")}>Order</mui.Button>
      <mui.Dialog open={stage === "asking"}>
        <mui.DialogTitle>Place this order?</mui.DialogTitle>
        <mui.Button onClick={() => setStage("done")}>Confirm</mui.Button>
      </mui.Dialog>
      {stage === "done" && <mui.Alert>{`Ordered ${size} for ${name}, gift ${isGift}`}</mui.Alert>}
    </mui.Stack>
  );
}

createRoot(document.getElementById("root")).render(<Order />);
