Description: Three copies of one template, each of which fails and rolls back on its own

Resources:
  Fleet:
    Type: Belay::Cells
    Properties:
      Template: cell.yaml
      Cells:
        amsterdam: { Name: amsterdam }
        lisbon: { Name: lisbon }
        oslo: { Name: oslo, Workers: 8 }

Outputs:
  Registered:
    Value: !GetAtt Fleet.Registered
