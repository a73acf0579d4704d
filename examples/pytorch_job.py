"""Trains a small classifier. The labels of step 300 are wrong, and ringtap says so."""

import torch

import ringtap

torch.manual_seed(0)
model = torch.nn.Linear(8, 2)
criterion = torch.nn.CrossEntropyLoss()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

with ringtap.Monitor(directory="runs/classifier") as monitor:
    monitor.on_anomaly(print)
    for step in range(400):
        inputs = torch.randn(256, 8)
        labels = (inputs.sum(dim=1) > 0).long()
        if step == 300:
            labels = 1 - labels
        loss = criterion(model(inputs), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        ringtap.training.step(step=step, loss=loss)
    ringtap.training.stop()
